"""Matrix products and layers in a row, and the attention that is made of them."""
