# The building blocks, after section 9 of the SARI paper. rules.yaml puts them to use.
include: [../../schemas/workload-automation]

correlations:
  Job:
    match: {JobStarted: jobId, JobEnded: jobId}
    complete: {JobEnded: 1}
    expire: 7d

measures:
  Cpu: {key: {host: string}, window: 1m}

patterns:
  DelayByOverload:
    description: A job on {host} overruns its estimate by {delay}% while the host is overloaded
    inputs: {host: string, delay: {type: double, default: 5}}
    correlation: Job
    nodes:
      overloaded: {object: Cpu, key: {host: =$host}, when: value > 90}
      started: {event: JobStarted, when: host == $host}
      late:
        event: JobEnded
        after: started
        when: seconds(time() - time(started)) > started.estimate * (1 + $delay / 100)
      delayed:
        after: {all: [overloaded, late]}
        signal:
          jobId: =late.jobId
          estimate: =round(started.estimate)
          took: =round(seconds(time(late) - time(started)))
        silence: 10m
        silence_per: [] # one alarm for the whole rule, however many jobs are late

actions:
  Notify:
    description: E-mail {message} to {receiver}
    inputs: {message: string, receiver: string}
    steps:
      - {emit: Email, with: {subject: Workload alarm, text: =$message}}
  Reserve:
    description: Reserve {number} more CPUs for {host}
    inputs: {host: string, number: int}
    steps:
      - {emit: AddCpus}
