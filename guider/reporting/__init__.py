"""Tables, plots, the HTML report and rating sheets, from what run folders hold."""
