"""Networks, on batches [B, T] of ids that are padded on the right."""
