"""What the scripts for FONDUE's tables and figures share."""
