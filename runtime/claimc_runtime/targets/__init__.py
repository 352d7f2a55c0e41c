"""The built-in targets. Import the one that you need: this package loads none of them."""
