"""What a reader who did not run the study needs: an opening, the terms, and the wording."""
