"""`earmark resolve`: which holds it takes, what they cost, and the reports that end them."""
