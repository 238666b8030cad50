"""The click commands. They import the rest lazily, so that help loads no numpy and no schema."""
