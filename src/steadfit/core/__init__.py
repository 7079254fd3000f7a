"""What every layer needs: errors, checks of settings, wording, threads and files."""
