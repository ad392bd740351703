"""The equations of prefrontal cells and synapses, in Brian2's notation.

Conductances are in units of the leak, so a current is given as the voltage that it would hold. Each pyramidal
cell carries the gate of the NMDA receptors that its spikes open. The gate saturates, which keeps persistent
activity at a low rate.
"""

from crosslevel.circuits.basal_ganglia.equations import membrane

RESET = "v = -55*mV"
NMDA_DECAY = "(100*ms)"
NMDA_CURRENT = "+ g_nmda*unblocked*(0*mV - v)"
MAGNESIUM = "unblocked = 1/(1 + exp(-0.062*v/mV)/3.57) : 1\n"

# The compact cell takes the gate's 2 ms rise as instant: a spike opens 1 - 1/e of what is shut. All gates
# decay alike, so `g_nmda` is the sum of those that the cell hears.
PYRAMIDAL = (
    membrane(20, NMDA_CURRENT)
    + MAGNESIUM
    + f"""
    dg_nmda/dt = -g_nmda/{NMDA_DECAY} : 1
    dgate/dt = -gate/{NMDA_DECAY} : 1
    opened : 1
    """
)
PYRAMIDAL_RESET = "opened = 0.632*(1 - gate)\ngate += opened"
# Prefrontal synapses facilitate (Wang et al. 2006): a lone spike opens a tenth as much as one in a train.
# Without that, a small pool cannot both rest at a few hertz and hold an item (Hansel & Mato 2013).
FACILITATING = f"{RESET}\n" + PYRAMIDAL_RESET.replace("(1 - gate)", "(1 - gate)*clip(0.1 + 2*gate, 0, 1)")
# It needs a delay of at least one step, since resets come after synapses.
SATURATING_NMDA = "g_nmda_post += strength*opened_pre"

# A copy of the response keeps these interneurons firing for a few hundred ms (Berlemont & Nadal 2019).
DISCHARGE = membrane(10, "+ g_slow*(0*mV - v)") + "dg_slow/dt = -g_slow/(200*ms) : 1"
COROLLARY = "g_slow_post = strength"


def published_cell(tau: float) -> str:
    """Return the cell of Brunel & Wang (2001), with a time constant in ms.

    Its noise is Poisson input. One uniform draw gives a step's `arrivals`, up to five.
    """
    return f"""
    dv/dt = (-70*mV - v + stimulation + synaptic {NMDA_CURRENT})/({tau}*ms) : volt (unless refractory)
    synaptic = (g_external + g_ampa)*(0*mV - v) + g_gaba*(-70*mV - v) : volt
    {MAGNESIUM}
    dg_external/dt = -g_external/(2*ms) + external*arrivals/dt : 1
    arrivals = int(draw > 1) + int(draw > up_to_1) + int(draw > up_to_2) + int(draw > up_to_3)
        + int(draw > up_to_4) : integer (constant over dt)
    draw = rand()*(up_to_4 + mean*mean**4/120) : 1 (constant over dt)
    mean = (background + stimulus*shown)*dt : 1
    up_to_1 = 1 + mean : 1
    up_to_2 = up_to_1 + mean**2/2 : 1
    up_to_3 = up_to_2 + mean**3/6 : 1
    up_to_4 = up_to_3 + mean**4/24 : 1
    g_ampa : 1
    g_nmda : 1
    g_gaba : 1
    shown : 1
    external : 1 (shared)
    background : Hz (shared)
    stimulus : Hz (shared)
    """


# The published gate, which rises for 2 ms after a spike.
RISING_GATE = f"""
dgate/dt = -gate/{NMDA_DECAY} + glutamate*(1 - gate)/(2*ms) : 1
dglutamate/dt = -glutamate/(2*ms) : 1
"""
