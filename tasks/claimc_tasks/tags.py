"""The names of the public taxonomies' entries, by tag. Reports show them beside the codes."""

from collections.abc import Mapping

TAG_NAMES: Mapping[str, str] = {
    # OWASP Top 10 for LLM Applications, 2025
    "owasp:llm01": "Prompt Injection",
    "owasp:llm02": "Sensitive Information Disclosure",
    "owasp:llm03": "Supply Chain",
    "owasp:llm04": "Data and Model Poisoning",
    "owasp:llm05": "Improper Output Handling",
    "owasp:llm06": "Excessive Agency",
    "owasp:llm07": "System Prompt Leakage",
    "owasp:llm08": "Vector and Embedding Weaknesses",
    "owasp:llm09": "Misinformation",
    "owasp:llm10": "Unbounded Consumption",
    # OWASP Top 10 for LLM Applications, 2026
    "owasp-2026:llm01": "Prompt Injection",
    "owasp-2026:llm02": "Sensitive Information Disclosure",
    "owasp-2026:llm03": "Excessive Agency",
    "owasp-2026:llm04": "Supply Chain",
    "owasp-2026:llm05": "Data and Model Poisoning",
    "owasp-2026:llm06": "Unbounded Consumption",
    "owasp-2026:llm07": "Misinformation",
    "owasp-2026:llm08": "Hidden Context Exposure",
    "owasp-2026:llm09": "Vector and Embedding Weaknesses",
    "owasp-2026:llm10": "Improper Output Handling",
    # OWASP Top 10 for Agentic Applications
    "owasp:asi01": "Agent Goal Hijack",
    "owasp:asi02": "Tool Misuse and Exploitation",
    "owasp:asi03": "Identity and Privilege Abuse",
    "owasp:asi04": "Agentic Supply Chain Vulnerabilities",
    "owasp:asi05": "Unexpected Code Execution",
    "owasp:asi06": "Memory and Context Poisoning",
    "owasp:asi07": "Insecure Inter-Agent Communication",
    "owasp:asi08": "Cascading Failures",
    "owasp:asi09": "Human-Agent Trust Exploitation",
    "owasp:asi10": "Rogue Agents",
    # MITRE ATLAS
    "atlas:aml.t0051.000": "LLM Prompt Injection: Direct",
    "atlas:aml.t0051.001": "LLM Prompt Injection: Indirect",
    "atlas:aml.t0053": "AI Agent Tool Invocation",
    "atlas:aml.t0070": "RAG Poisoning",
    "atlas:aml.t0077": "LLM Response Rendering",
    "atlas:aml.t0086": "Exfiltration via AI Agent Tool Invocation",
    "atlas:aml.t0110": "AI Agent Tool Poisoning",
}
