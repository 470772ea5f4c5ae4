"""The controllers that make pods.

A rollout that replaces one pod at a time reconciles its workload once for each pod, so no reconcile may walk all the
pods. `rosters` files pods under their controller as they change, and a `census` recounts only those that did.
"""
