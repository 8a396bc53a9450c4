"""The self-test: it uses the real panel and views as a person would."""
