"""Write the report to the terminal, HTML, Markdown and LaTeX."""
