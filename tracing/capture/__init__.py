"""From LangChain callbacks to run records."""
