"""`leaderboard`: models ranked by FFAS."""
