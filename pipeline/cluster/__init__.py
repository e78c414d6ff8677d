"""Private. Ray: trials on this machine or on a running cluster, and studies as jobs."""

from pipeline.cluster._archive import home
from pipeline.cluster._cluster import Cluster
from pipeline.cluster._jobs import Job, Jobs
from pipeline.cluster._local import count_slots

__all__ = ["Cluster", "Job", "Jobs", "count_slots", "home"]
