"""What a launch does for those rules, just before exec. These touch the system."""
