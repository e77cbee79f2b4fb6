"""The networks and rewards of the guider paper."""
