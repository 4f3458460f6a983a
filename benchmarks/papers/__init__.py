"""The two papers that demur rests on, reproduced, and two checks against other published work."""
