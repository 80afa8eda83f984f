"""What labels add: an evolved network that raises scores, and a memory of false alarms that lowers them."""
