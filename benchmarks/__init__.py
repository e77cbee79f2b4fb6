"""Speed, scale and quality measurements. Run them on an otherwise idle machine."""
