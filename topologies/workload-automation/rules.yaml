params:
  operator: {type: string, default: operations@example.com}

rules:
  track-cpu:
    event: CpuSample
    then:
      - {update: Cpu, key: {host: =host}, sample: =percent}

  overload-on-batch-1:
    pattern: DelayByOverload
    with: {host: batch-1, delay: 10}
    then:
      - do: Notify
        with:
          receiver: =$operator
          message: ="Job " + jobId + " took " + took + " s instead of " + estimate + " s"
      - {do: Reserve, with: {host: batch-1, number: 2}}

  abnormal-end:
    event: JobEnded
    when: exitCode != 0
    then:
      - do: Notify
        with:
          receiver: =$operator
          message: ="Job " + jobId + " ended with code " + exitCode
