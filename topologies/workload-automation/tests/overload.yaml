a late job on an overloaded host calls for help, once in ten minutes:
  given:
    - {at: 0s, type: JobStarted, data: {jobId: payroll, host: batch-1, estimate: 100}}
    - {at: 0s, type: JobStarted, data: {jobId: billing, host: batch-1, estimate: 100}}
    - {at: 50s, type: CpuSample, data: {host: batch-1, percent: 95}}
    - {at: 120s, type: JobEnded, data: {jobId: payroll}}
    - {at: 130s, type: JobEnded, data: {jobId: billing}}
  expect:
    - {at: 120s, type: Email, data: {text: Job payroll took 120 s instead of 100 s}}
    - {at: 120s, type: AddCpus, data: {host: batch-1, number: 2}}

one spike is no overload:
  given:
    - {at: 0s, type: JobStarted, data: {jobId: payroll, host: batch-1, estimate: 100}}
    - {at: 80s, type: CpuSample, data: {host: batch-1, percent: 40}}
    - {at: 110s, type: CpuSample, data: {host: batch-1, percent: 99}}
    - {at: 120s, type: JobEnded, data: {jobId: payroll}}
  expect: []

a job within its margin is not late:
  given:
    - {at: 0s, type: CpuSample, data: {host: batch-1, percent: 95}}
    - {at: 1s, type: JobStarted, data: {jobId: payroll, host: batch-1, estimate: 100}}
    - {at: 110s, type: JobEnded, data: {jobId: payroll}}
  expect: []

a failed job is reported to the operator:
  params: {operator: night-shift@example.com}
  given:
    - {at: 0s, type: JobEnded, data: {jobId: export, exitCode: 17}}
  expect:
    - {at: 0s, type: Email, data: {receiver: night-shift@example.com, text: Job export ended with code 17}}
