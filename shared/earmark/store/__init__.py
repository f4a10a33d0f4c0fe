"""DynamoDB: the layout of items, and the one commit."""
