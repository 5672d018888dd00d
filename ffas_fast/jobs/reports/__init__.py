"""What every job returns, and the forms that it is shown in."""
