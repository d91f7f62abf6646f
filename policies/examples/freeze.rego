# A change freeze: over the holidays, people change nothing in production without breaking glass,
# not even what is normally let through, such as a restart.
package gitonly.custom

freeze := {"from": "2026-12-20T00:00:00Z", "until": "2027-01-04T00:00:00Z"}

deny contains sprintf("production is frozen until %s", [freeze.until]) if {
	input.time >= freeze.from
	input.time < freeze.until
	startswith(input.object.namespace, "prod")
	input.actor.kind == "person"
	input.window.action == ""
	not breaks_glass
}

breaks_glass if {
	input.window.open
	input.window.permitted
}
