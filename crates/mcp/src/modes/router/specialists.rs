//! The organs that the router knows of even when none is configured, and what each is for.

/// Assize's own forge, which is always there.
pub(super) const FORGE: &str = "A-FORGE";
/// The tool by which it is reached.
pub(super) const FORGE_TOOL: &str = "arif_forge";

/// Each line is one kind of work, since a short text has a sharper meaning than a long one.
pub(super) const SPECIALISTS: [(&str, &[&str]); 4] = [
    (
        "GEOX",
        &[
            "Geoscience: geology, geophysics and the earth's subsurface",
            "Interpret seismic data: pick horizons, faults and reflections in a survey",
            "Read well logs and core samples for porosity, permeability and water saturation",
            "Evaluate an oil or gas prospect: reservoir, trap, seal, source rock and volumes",
            "Stratigraphy, sediments, rock formations and the history of a basin",
            "Plan the drilling of a borehole, with pore pressure and formation depth",
            "Earthquakes, volcanoes, landslides and plate tectonics",
            "Minerals, ore deposits, groundwater aquifers and geothermal resources",
        ],
    ),
    (
        "WEALTH",
        &[
            "Finance: money, capital and investment decisions",
            "Assess the risk, return and allocation of a portfolio of stocks and bonds",
            "Value a company or project: net present value (NPV), discounted cash flow, rate of return",
            "Plan a budget, savings, expenses and cash runway",
            "Loans, mortgages, debt, credit and interest rates",
            "Retirement, pension, tax and insurance planning",
            "Markets, share prices, currencies, inflation and hedging",
            "Revenue, profit margins, earnings and balance sheets",
        ],
    ),
    (
        "WELL",
        &[
            "Vitality: a person's health, energy and wellbeing",
            "Sleep quality, insomnia, tiredness and fatigue",
            "Stress, burnout, anxiety, mood and mental health",
            "Exercise, fitness, training load and recovery",
            "Diet, nutrition, hydration and body weight",
            "Heart rate, blood pressure and other vital signs",
            "Am I rested and focused enough to work, or do I need a break?",
            "Symptoms such as headaches, pain or feeling unwell",
        ],
    ),
    (
        FORGE,
        &[
            "Execution: run a shell command or a script",
            "Edit, write or refactor source code in the project",
            "Fix a bug, an error or a crash in a program",
            "Implement a feature in the software",
            "Build or compile the project, and run the tests and the linter",
            "Commit changes, merge a branch and push with git",
            "Install or upgrade packages and dependencies",
            "Deploy or release an application",
            "Start, stop or restart a service, server or container",
            "Apply a patch, or change a configuration file",
        ],
    ),
];
