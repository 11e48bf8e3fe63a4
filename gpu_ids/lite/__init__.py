"""The lite model: train one configuration, save it, and score new flows with it."""
