"""Each harness's protocol behind one small interface. Their manifests are in the top-level `adapters/`."""
