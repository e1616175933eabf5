"""What the roles of one worker share."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.local_copies import LocalCopies
from rejoinder.cluster.progress import FirstReports
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.compiler.build import Compiled
from rejoinder_agents.runtime.allowance import Allowance
from rejoinder_agents.runtime.following import Following
from rejoinder_agents.runtime.outage import OutageWatch
from rejoinder_agents.runtime.pulse import Pulse
from rejoinder_agents.runtime.rescaling import Rescaling
from rejoinder_agents.runtime.topic_watch import TopicWatch
from rejoinder_agents.runtime.troubles import Troubles


@dataclass(frozen=True)
class Deployment:
    """An application on a cluster, once its topics exist and until a rescale. `compiled` and `topics` are of the
    worker's own files; tasks of sense and of services run what `versions` gives."""

    compiled: Compiled
    settings: KafkaSettings
    topics: Topics
    partitions: int  # tasks in sense and in each service
    administrator: Administrator
    outage: OutageWatch
    data_dir: Path
    versions: Following
    watch: TopicWatch
    troubles: Troubles
    rescaling: Rescaling
    copies: LocalCopies
    pulse: Pulse
    allowance: Allowance = field(default_factory=Allowance)

    @cached_property
    def first_reports(self) -> FirstReports:
        return FirstReports(self.settings, self.topics)
