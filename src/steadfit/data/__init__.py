"""The one way in: whatever the user passes becomes a Dataset."""
