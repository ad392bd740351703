"""The equations of prefrontal cells and synapses, in Brian2's notation.

Conductances are in units of the leak, so a current is given as the voltage that it would hold. Each pyramidal
cell carries the gate of the NMDA receptors that its spikes open. The gate saturates, which keeps persistent
activity at a low rate.
"""

from crosslevel.circuits.basal_ganglia.equations import membrane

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
# It needs a delay of at least one step, since resets come after synapses.
SATURATING_NMDA = "g_nmda_post += strength*opened_pre"
