# Spambase. Classes: 1 other mail, 2 spam.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: spambase
normal: [1]
