"""The pages for people, at `/` and under `/browse`. Like the API, they need only the database and no plugin."""
