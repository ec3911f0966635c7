"""The simulator's default chiller, whose symptoms resemble those of ASHRAE RP-1043's."""

from chillwatch_tools.physics.chiller import Chiller
from chillwatch_tools.physics.design import Compressor, Design, Exchanger, Oil
from chillwatch_tools.physics.faults import Susceptibility

LABORATORY = Chiller(
    Design(
        refrigerant="R-134a",
        capacity=1000.0,
        expansion="valve",
        flooded=True,
        evaporator=Exchanger(rise=5.55, approach=3.42, outer_share=0.3, flux_exponent=-0.63),
        condenser=Exchanger(rise=5.46, approach=3.178, outer_share=0.65),
        compressor=Compressor(
            kind="centrifugal",
            efficiency=0.6403,  # with the motor's
            unloading_loss=0.023,
            off_head_loss=0.142,
            idle_power=0.0575,
            motor_efficiency=1.0,
            idle_heat_to_gas=0.662,
        ),
        oil=Oil(sump=45.7, follows_discharge=0.27, cooler=0.25, coolant=37.2, heater=48),
        subcooler=0.65,
        superheat=0.0,
        superheat_of_approach=0.7,
        carryover=0.005,
        injection=0.0339,
        rated_heat=1.3,
    ),
    Susceptibility(
        condenser_fouling=1.8,
        fouling_blocks_flow=0.03,
        fouling_reaches_subcooler=1.1,
        evaporator_fouling=3.0,
        spare_charge=0.2,
        draining=1.7,
        drowned_tubes=0.83,
        starves_from=0.55,
        starved_approach=2.5,
        starved_superheat=3.0,
        starved_load_exponent=0.0,
        flooding=3.6,
        flooded_subcooler=1.1,
        surplus_carryover=0.0,
        gas=6.0,
        gas_load_exponent=0.2,
        gas_at_rest=0.6,
        oil_heat=9.0,
        oil_drag=0.0057,
        oil_film=0.05,
        restriction=1.5,
        valve_reserve=0.05,
        backing_up=0.2,
        excess_power=0.2,
    ),
)
