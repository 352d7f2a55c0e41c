"""The built-in optimizers. Import the one that you need: this package loads none of them."""
