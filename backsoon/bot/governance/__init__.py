"""The kernel at work: `judging` asks it about a proposal and acts on its verdict; `deciding` takes people's word."""
