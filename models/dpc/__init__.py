"""Dynamic Predictive Coding networks and the back ends that step them."""
