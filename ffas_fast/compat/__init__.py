"""Other packages' signatures over this one's metrics, so that switching is one changed import."""
