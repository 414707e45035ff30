"""Methods that predict a changing graph's next links. They have a procedure of their own, and join no graph table."""
