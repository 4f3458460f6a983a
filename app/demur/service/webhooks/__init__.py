"""Tells other systems what has happened, by HTTP or MQTT."""
