"""The equations of the basal-ganglia circuit, in Brian2's notation.

Conductances are in units of the leak, so a current is given as the voltage that it would hold.
"""


def membrane(tau: float, currents: str = "") -> str:
    """Return a noisy, conductance-based integrate-and-fire cell with a time constant in ms."""
    return f"""
    dv/dt = (-70*mV - v + bias + stimulation + synaptic {currents})/tau + noise*sqrt(2/tau)*xi
        : volt (unless refractory)
    synaptic = g_ampa*(0*mV - v) + g_gaba*(-75*mV - v) : volt
    dg_ampa/dt = -g_ampa/(3*ms) : 1
    dg_gaba/dt = -g_gaba/(6*ms) : 1
    tau = {tau}*ms : second
    noise = 3*mV : volt
    bias : volt (shared)
    """


# Looking only once a step misses crossings. Lowering the threshold by 0.5826 of a step's noise makes up for
# them (Siegmund's correction), so rates hardly depend on the time step.
THRESHOLD = "v > -50*mV - 0.5826*noise*sqrt(2*dt/tau) and alive"
RESET = "v = -60*mV"

PYRAMIDAL = (
    membrane(20, "+ g_nmda*unblocked*(0*mV - v)")
    + """
    dg_nmda/dt = -g_nmda/(80*ms) : 1
    unblocked = 1/(1 + exp(-0.062*v/mV)/3.57) : 1  # magnesium block
    """
)

SPINY = membrane(15) + "dcalcium/dt = -calcium/(100*ms) : 1"
ONSET = membrane(10, "+ g_slow*(-90*mV - v)") + "dg_slow/dt = -g_slow/(400*ms) : 1"
POISSON = "rate : Hz"

# An electrode sees the size of the synaptic currents, whichever way they flow (Mazzoni et al. 2015).
_FIELD = "field = (g_ampa{})*(0*mV - v) + g_gaba*(v + 75*mV) : volt\n"

# Two inputs multiply in the dendrite, so neither does anything alone. Spikes open a slow potassium current.
COINCIDENCE = (
    membrane(20, "+ g_both*(0*mV - v) + g_slow*(-90*mV - v)")
    + _FIELD.format(" + g_both")
    + """
    g_both = clip(g_first, 0, 1)*clip(g_second, 0, 1) : 1
    dg_first/dt = -g_first/(30*ms) : 1
    dg_second/dt = -g_second/(30*ms) : 1
    dcalcium/dt = -calcium/(250*ms) : 1
    dg_slow/dt = (calcium - g_slow)/(250*ms) : 1
    adaptation : 1 (shared)
    """
)
COINCIDENCE_RESET = "calcium += adaptation"

# A slow depolarisation builds up with the input, and each spike undoes some of it. Its conductance saturates,
# so a small input sets the cell's rate, and a large one how long it goes on firing.
AFTERDISCHARGE = (
    membrane(20, "+ 0.45*clip(charge, 0, 1)*(0*mV - v)") + "dcharge/dt = -charge/(0.3*second) : 1"
)
AFTERDISCHARGE_RESET = "charge = clip(charge - 0.6, 0, 1000)"
CHARGE = "charge_post += strength"

# Each stimulating pulse fires the cell and tires its axon, which then passes on only a share `fidelity` of
# its spikes (Rosenbaum et al. 2014). At 130 Hz the output is weak, steady and deaf to the cell's inputs.
SUBTHALAMIC = membrane(10) + _FIELD.format("") + "dfidelity/dt = (1 - fidelity)/(0.5*second) : 1\n"
STIMULATOR = "dphase/dt = frequency : 1\nfrequency : Hz (shared)"
PULSE = "v_post += strength*30*mV\nfidelity_post *= exp(-0.12*strength)"
TIRING = "g_ampa_post += strength*fidelity_pre"

# Each spike of the dopamine cells raises a fast trace, the phasic level, which a slow one follows.
RECEPTORS = """
dfast/dt = -fast/(40*ms) : 1
dslow/dt = (fast - slow)/(3*second) : 1
dwindow/dt = -window/(10*ms) : 1
level = release*fast : 1
tonic = release*slow : 1
d1_bound = d1_available*(tonic + d1_agonist) : 1
d2_bound = d2_available*(tonic + d2_agonist) : 1
error = (fast - slow)/(fast + slow + 0.01) : 1
open = plasticity*clip(window - 0.01, 0, 1) : 1
d1_gain = d1_bound : 1 (constant over dt)
d2_gain = clip(2 - d2_bound, 0, 2) : 1 (constant over dt)
d1_teaching = open*actor_rate*d1_bound*error : 1 (constant over dt)
d2_teaching = open*actor_rate*(d2_potentiation*(1 - d2_bound) - clip(2 - d2_bound, 0, 2)*error)
    : 1 (constant over dt)
critic_teaching = open*critic_rate*error : 1 (constant over dt)
""" + "".join(
    f"{name} : 1 (shared)\n"
    for name in (
        *("release", "d1_available", "d2_available", "d1_agonist", "d2_agonist"),
        *("plasticity", "actor_rate", "critic_rate", "d2_potentiation"),
    )
)

# A premotor pool's rate, through a 20 ms filter.
MOTOR = "drate/dt = -rate/(20*ms) : Hz"

AMPA = "g_ampa_post += strength"
NMDA = "g_nmda_post += strength"
FIRST, SECOND = "g_first_post += strength", "g_second_post += strength"
# An option's value counts against its rival's, so the branches are both driven only if the two are alike.
RELATIVE = f"{FIRST}\ng_second_post -= 0.6*strength", f"{SECOND}\ng_first_post -= 0.6*strength"
# A tenth of the input from the integrator has dopamine's gain.
MODULATED = "g_ampa_post += strength*(0.9 + 0.1*gain)"
GAINED = "g_ampa_post += strength*gain"
GABA = "g_gaba_post += strength"
WINDOW = "window_post += strength"
# Slow feedforward inhibition catches up with the excitation, so only a rise in the input gets through.
TRANSIENT = "g_ampa_post += strength\ng_slow_post += 0.02*strength"

# Calcium enters a spiny cell with its own spikes and at its synapses from premotor cortex. It passes 2 only
# in the channel whose premotor pool has won and stays active.
SPINY_RESET = "calcium += 0.4"
EFFERENCE_COPY = "g_ampa_post += strength\ncalcium_post += 0.6/N_incoming"

# A share `plastic` of the untrained input learns, and has dopamine's gain. Learning takes three factors: the
# presynaptic spike, the cell's calcium and dopamine. A weight changes in proportion to its size, and ever
# less as it nears `CEILING`.
CEILING = 30
ACTOR_MODEL = "w : 1\nplastic : 1 (shared)"
_TRANSMISSION = "g_ampa_post += strength*(1 + plastic*(gain*w - 1))"
ACTOR_SYNAPSE = f"""
{_TRANSMISSION}
w += w*(1 - w/{CEILING})*clip(calcium_post - 2, 0, 1)*teaching
"""

# Where rules change, weights must turn round quickly. These move in equal steps between hard bounds.
QUICK_MODEL = f"{ACTOR_MODEL}\nspeed : 1 (shared)\nforgetting : 1 (shared)"
QUICK_SYNAPSE = f"""
{_TRANSMISSION}
w = clip(w + clip(calcium_post - 2, 0, 1)*teaching*speed + forgetting*(1 - w), 0, 5)
"""

# The spike and the calcium leave a fading tag, on which dopamine can act once the stimulus has gone.
TAGGED_MODEL = f"""
dtag/dt = -tag/(1*second) : 1 (clock-driven)
dw/dt = tag*teaching*speed*60*Hz : 1 (clock-driven)
{QUICK_MODEL.removeprefix("w : 1")}
"""
TAGGED_SYNAPSE = f"""
w = clip(w + forgetting*(1 - w), 0, 5)
{_TRANSMISSION}
tag += 0.3*(1 - tag)*clip(calcium_post - 2, 0, 1)
"""

# Inhibition from another channel's winner keeps a critic cell from learning.
CRITIC_MODEL = "w : 1\nspeed : 1 (shared)"
CRITIC_SYNAPSE = """
g_ampa_post += strength*w
w = clip(w + int(g_gaba_post < 0.3)*teaching*speed, 0, 2)
"""
