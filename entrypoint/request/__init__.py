"""What the user asked for: arguments, variables, the model file, manifests."""
