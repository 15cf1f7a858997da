"""Jobs on coding agents' histories, and on the store that keeps them."""
