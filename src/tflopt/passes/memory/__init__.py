"""The smallest arena on Micro: stripes, the order of operators, and an offline plan."""
