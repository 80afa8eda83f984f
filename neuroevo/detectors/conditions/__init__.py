"""What a healthy plant would read now: each channel's expected value and spread, from its conditions."""
