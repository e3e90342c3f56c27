"""Which card to buy: the catalogue, prices, and estimates for cards that nobody has measured."""
