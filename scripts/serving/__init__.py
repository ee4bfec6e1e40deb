"""The parts of scripts/compare_serving.py."""
