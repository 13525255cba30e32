"""Run code that somebody else wrote: on copies, for a limited time, leaving no trace."""
