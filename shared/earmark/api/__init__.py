"""What the functions share."""

import gc

# Starting up makes many objects and no garbage. At the default threshold, looking for
# some is nearly a tenth of a cold start.
gc.set_threshold(100_000)
