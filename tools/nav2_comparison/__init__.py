"""The parts of tools/compare-nav2. They run on the harness in test/support."""
