"""What is made of the stored rows as they are read: earlier formats, and wide tables."""
