apiVersion: v2
name: upstream
description: Stands in for sriov-network-operator's chart, with the two objects of it that a takeover concerns
version: 1.0.0
