# Your own table, fitted as `neuroevo fit` does. Quote a path with commas or brackets: "task.path='a, b.csv'"
_target_: neuroevo.cli.csv_task.CsvTask

path: null
kind: null               # series or records; null is series if there is a time column
false_alarm_rate: 0.01
effort: 1.0              # how many windows to learn from; the `search` group does not apply
adapt: false
false_alarms: null       # a budget, such as 1/week
least_duration: null

time: null               # these are `neuroevo fit`'s flags of the same names
label: null
use: []
ignore: []
sep: null
decimal: null
encoding: null
sheet: null
missing: []
