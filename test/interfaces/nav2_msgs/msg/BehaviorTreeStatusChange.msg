builtin_interfaces/Time timestamp
string node_name
uint16 uid
string previous_status
string current_status
