# Table A.1 of the thesis. default.yaml explains the keys.
population: 50
objective: pa
size_penalty: 0.0
scarce_size_penalty: 0.0
synthetic_events: 0

species: 4
compatibility: 4.0
excess_distance: 1.0
disjoint_distance: 1.0
weight_distance: 0.4
beta_distance: 1.0
tau_distance: 1.0
m_distance: 1.0
threshold_distance: 1.0

survival: 1.0
elites: 0
share_by_rank: false
interspecies: 0.05
mutation_only: 0.25
crossover_only: 0.2
average_genes: 0.4
differential: 0.0

add_node: 0.03
add_connection: 0.05
add_branch: 0.0
remove_connection: 0.0
move_connection: 0.0
change_activation: 0.0
weight_mutation: 0.8
parameter_mutation: 0.8
mutated_share: 1.0
replace_value: 0.1
weight_step: 0.5
step_decades: 0.0
weight_decades: 0.0
plastic_share: 0.5
self_adaptation: 0.0
free_genes: 0

plastic: true
outputs: null
recurrent: false
delay_share: 0.5
max_delay: 1
leaky: false
neuron_plasticity: false
modulation: false
objectives: 1
refine_every: 0
refine_steps: 10

start_fixed: null
start_inputs: null
bias: true
activations: [step]
correlations: [pearson]
log_parameters: false

# The thesis leaves these open.
generations: 200
stay_disabled: 0.75
weight_range: 2.0
beta_range: [0.0, 1.0]
tau_range: [300.0, 310.0]  # narrow, or differences in tau alone would decide the species
m_range: [2.0, 10.0]
threshold_range: [0.0, 1.0]
