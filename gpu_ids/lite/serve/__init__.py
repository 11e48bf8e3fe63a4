"""Score new flows with a lite model, explain its alarms and watch for drift."""
